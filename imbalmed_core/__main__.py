from imbalmed_core.cli.main import main

main()
