from loadvane.cli.main import main

main(prog_name="loadvane")
