from config.main import main

main()
