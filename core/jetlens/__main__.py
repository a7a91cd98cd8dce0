"""`python -m jetlens`."""

from jetlens.cli.main import main

if __name__ == "__main__":
    main()
