import sys

from mmrsdet.cli import main

if __name__ == "__main__":
    main(["sweep", *sys.argv[1:]])
