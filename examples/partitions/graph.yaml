# Lists 20,000 partitions, about 1 MiB, compacts those that need it, and reports on them all.
apiVersion: tekton.dev/v1
kind: Task
metadata:
  name: list-partitions
spec:
  results:
    - {name: partitions, type: array}
  steps:
    - name: list
      image: busybox
      script: |
        seq 20000 | awk '
          { printf "%s\"s3://lake/events/year=2030/part-%05d.%s\"", NR == 1 ? "[" : ",", $1, $1 % 5000 ? "parquet" : "csv" }
          END { print "]" }
        ' >$(results.partitions.path)
---
apiVersion: tekton.dev/v1
kind: Task
metadata:
  name: compact
spec:
  params:
    - name: partition
  steps:
    - name: compact
      image: busybox
      command: [echo, compacting, $(params.partition)]
---
apiVersion: tekton.dev/v1
kind: Task
metadata:
  name: count-outcomes
spec:
  workspaces:
    - name: data
  results:
    - name: counts
  steps:
    - name: count
      image: busybox
      script: |
        tr , '\n' <$(workspaces.data.path)/iterations.json | grep '^"status"' | cut -d'"' -f4 |
          sort | uniq -c | xargs printf '%s %s; ' | tee $(results.counts.path)
---
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata:
  name: partitions
spec:
  description: Compacts the partitions that are still CSV
  tasks:
    - name: list
      taskRef: {name: list-partitions}
      largeResults: [partitions]
    - name: compact
      taskRef: {name: compact}
      forEach:
        items: $(tasks.list.results.partitions[*])
      when:
        - cel: item.endsWith(".csv")
      params:
        - {name: partition, value: $(item)}
    - name: report
      taskRef: {name: count-outcomes}
      inputs:
        - {workspace: data, path: iterations.json, value: $(tasks.compact.iterations)}
  results:
    - {name: counts, value: $(tasks.report.results.counts)}
