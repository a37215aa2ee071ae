from ..plugin_utils._ansible.host_python import ModuleAction


class ActionModule(ModuleAction):
    pass
