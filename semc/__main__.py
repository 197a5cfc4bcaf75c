from semc.cli import main

main(prog_name="semc")
