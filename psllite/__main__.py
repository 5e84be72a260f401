from psllite.cli import main

main(prog_name="psllite")
