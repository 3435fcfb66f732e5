import sys

from mmrsdet.cli import main

if __name__ == "__main__":
    main(["demo", *sys.argv[1:]])
