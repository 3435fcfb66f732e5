import sys

from mmrsdet.cli import main

if __name__ == "__main__":
    main(["doctor", *sys.argv[1:]])
