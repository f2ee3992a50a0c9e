import sys

from napari_adept.cli import main

if __name__ == "__main__":
    sys.exit(main())
