"""Real processes under load and under faults, judged by the banks' own records."""
