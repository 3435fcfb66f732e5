from mmrsdet.cli.process import import_plugin, without_collection  # noqa: F401
