from elman._cli import main

main()
