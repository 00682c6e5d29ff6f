from skyveil_launch.cli import main

main()
