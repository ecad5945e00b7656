from sondage.cli.commands import main

main()
