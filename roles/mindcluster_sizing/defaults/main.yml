---
mindcluster_sizing_namespace: mindx-dl
mindcluster_sizing_operator_flags: {}
mindcluster_sizing_operator_resources: {}
mindcluster_sizing_clusterd_flags: {}
mindcluster_sizing_clusterd_resources: {}
mindcluster_sizing_wait: true
mindcluster_sizing_timeout: 300
mindcluster_sizing_stable_seconds: 30
