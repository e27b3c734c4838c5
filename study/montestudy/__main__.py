from montestudy.cli import main

main()
