---
htcondor_negotiator_round_memory_mb: 0
htcondor_negotiator_max_idle: 0
htcondor_negotiator_leave: []
