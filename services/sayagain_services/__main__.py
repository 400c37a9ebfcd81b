from sayagain_services.cli import main

main()
