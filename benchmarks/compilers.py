"""One peer compiler in a process of its own, which imports nothing else: `python compilers.py PEER FILE`.

It prints the time on the clock at which the circuit was done. So its start-up counts, and saving does not.
"""

import json
import sys
import time


def pysdd(cnf: str) -> dict:
    """Its default: a balanced vtree with dynamic minimisation."""
    from pysdd.sdd import Fnf, SddManager, Vtree

    formula = Fnf.from_cnf_file(cnf.encode())
    manager = SddManager.from_vtree(Vtree(var_count=formula.var_count, vtree_type="balanced"))
    root = manager.fnf_to_sdd(formula)
    done, stem = time.time(), cnf.removesuffix(".cnf")
    root.save(f"{stem}.sdd".encode())
    manager.vtree().save(f"{stem}.vtree".encode())
    return {"done": done, "size": root.size(), "file": f"{stem}.sdd"}


def d4(cnf: str) -> dict:
    """Its edges are the arcs and the literals on them."""
    import py_d4

    circuit = py_d4.Solver(cnf).compile()
    done, text, nnf = time.time(), circuit.getNNFString(), cnf.removesuffix(".cnf") + ".nnf"
    with open(nnf, "w") as file:
        file.write(text)
    edges = sum(line.count(" ") - 1 for line in text.splitlines() if line[:1].isdigit())
    return {"done": done, "size": edges, "count": str(circuit.count([])), "file": nnf}


def tididi(cnf: str) -> dict:
    """It counts as it compiles, and keeps no circuit."""
    import tididi_cnf

    answer = tididi_cnf.count_file(cnf, mode="compile")
    return {"done": time.time(), "count": answer.stats["model_count"]}


if __name__ == "__main__":
    found = {"pysdd": pysdd, "d4": d4, "tididi-cnf": tididi}[sys.argv[1]](sys.argv[2])
    print("\n" + json.dumps(found), file=sys.stderr)
