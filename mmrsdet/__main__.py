from mmrsdet.cli import main

main()
