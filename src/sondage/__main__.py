from sondage.cli.main import main

main()
