---
argument_specs:
  main:
    short_description: Diagnose and tune the negotiator and schedds of an HTCondor pool
    description: Says what limits matchmaking, and applies the settings that are safe for the installed version.
    options:
      htcondor_negotiator_round_memory_mb:
        description: Round the memory request of new jobs up to a multiple of this. V(0) leaves requests alone.
        type: int
        default: 0
      htcondor_negotiator_max_idle:
        description: The idle jobs that a submission has at a time, unless it sets C(max_idle). V(0) sets no limit.
        type: int
        default: 0
      htcondor_negotiator_leave:
        description: Names of HTCondor settings that the role would write and must not.
        type: list
        elements: str
        default: []
  revert:
    short_description: Remove the tuning
    description: Removes the role's file, and reconfigures the daemons.
    options: {}
