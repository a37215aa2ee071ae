from ..plugin_utils.host_python import ModuleAction


class ActionModule(ModuleAction):
    pass
