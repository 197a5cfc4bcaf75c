"""A small file of each kind that semc reads, and a way to read text as a file."""

from semc.formats.sources.read import read_source
from semc.options import Options

VTREE = "vtree 5\nL 0 1\nL 2 2\nL 4 3\nI 3 2 4\nI 1 0 3\n"
SOURCES = {
    "a.cnf": "c 1 rain\nc 2 wet grass\nc 3 sun\nc 4 aux\np cnf 4 4\nc p show 1 2 3 0\n"
    "c p weight 1 0.3 0\n-1 2 0\n-1\n-3 0\n3 4 0\nx1 -2 4 0\n",
    "a.yaml": """\
variables:
  - rank[2, 2]
  - edge[4]
  - Cream Cheese
graphs:
  city: grid(2, 2)
  ring: [[0, 1], [1, 2], [2, 0]]
constraints:
  ranking: permutation(rank)
  route: path(city, edge, [0, 3]) or path(ring, edge[1:], [0, 2])
  rows: all(at_most(1, rank[i, :], edge[(i + 1) % 2]) for i in range(2) if i != 1)
  budget: 3*edge[0] + 2*edge[1] - sum(rank[0]) <= 4
  lunch: not rank[0, 0] -> "Cream Cheese" xor (edge[2] <-> true)
  kinds: hierarchy("classes.csv")
""",
    "a.csv": "child,parent\nanimal,\ndog,animal\ncat,animal\ndog,pet\n",
    "a.obo": "format-version: 1.2\n\n[Term]\nid: T:1\nname: cell\n\n[Term]\nid: T:2\nis_a: T:1 ! cell\n\n"
    "[Term]\nid: T:3\nrelationship: part_of T:2 ! x\n\n[Term]\nid: T:4\nis_obsolete: true\n\n"
    "[Typedef]\nid: part_of\nis_a: overlaps\n",
    "a.arff": "% a comment\n@RELATION r\n@ATTRIBUTE size numeric\n@ATTRIBUTE 'coat type' {fur,'bare skin'}\n"
    "@ATTRIBUTE class hierarchical a,a/b/c,a/b,d,a\n@DATA\n1.5,fur,a/b/c\n?,'bare skin',a@d\n2,?,d\n",
    "clauses.txt": "y_0 or not y_2\nnot y_0 or not y_1\n",
    "rules.txt": "0.0 0 :- 2\nn0 :- 1\n",
    "a.sdd": "sdd 9\nL 1 0 1\nL 2 0 -1\nL 3 2 2\nL 4 2 -2\nL 5 4 3\nF 6\nT 7\n"
    "D 8 3 2 3 5 4 6\nD 0 1 2 1 8 2 7\n",
    "c2d.nnf": "nnf 5 4 2\nL 1\nL -1\nL 2\nA 2 1 2\nO 1 2 0 3\n",
    "d4.nnf": "o 1 0\nt 2 0\n1 2 1 0\n1 2 -1 2 0\n",
}
COMPANIONS = {"a.vtree": VTREE, "classes.csv": "child,parent\ndog,animal\n"}
TABLE = "id,b,a\nr1,0.25,0.5\nr2,1,0\nr3,1e-3,0.75\n"


def read(folder, name, text=None, **options):
    """Save the text, or the sample of that name, with its companions, and read it."""
    for companion, content in COMPANIONS.items():
        if not (folder / companion).exists():
            (folder / companion).write_text(content)
    (folder / name).write_bytes((SOURCES[name] if text is None else text).encode())
    return read_source(folder / name, Options(**options))
