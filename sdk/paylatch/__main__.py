from paylatch.cli import main

main()
