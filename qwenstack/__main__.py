from qwenstack.cli.main import main

main()
