import sys

from mmrsdet.cli import main

if __name__ == "__main__":
    main(["detect", *sys.argv[1:]])
