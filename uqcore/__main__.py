"""`python -m uqcore`."""

from uqcore.cli import main

if __name__ == "__main__":
    main()
