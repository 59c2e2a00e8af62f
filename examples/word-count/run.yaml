# An ordinary PipelineRun: it writes five files, runs the Graph on them, and adds up what the Graph found.
apiVersion: tekton.dev/v1
kind: PipelineRun
metadata:
  generateName: word-count-
spec:
  workspaces:
    - name: texts
      volumeClaimTemplate:
        spec:
          accessModes: [ReadWriteOnce]
          resources:
            requests: {storage: 16Mi}
  pipelineSpec:
    workspaces:
      - name: texts
    tasks:
      - name: write
        taskSpec:
          steps:
            - name: write
              image: busybox
              workingDir: $(workspaces.texts.path)
              script: |
                echo "the warp runs lengthwise" >warp.txt
                echo "the weft goes over and under" >weft.txt
                echo "a shuttle carries the thread" >shuttle.txt
                echo "threads sometimes snap" >flaky.txt
                echo "cloth results" >cloth.txt
      - name: graph
        runAfter: [write]
        taskRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: word-count}
        workspaces:
          - name: texts
      - name: total
        when:
          - {input: $(tasks.graph.results.files), operator: notin, values: ["0"]}
        params:
          - name: counts
            value: $(tasks.graph.results.counts[*])
        taskSpec:
          params:
            - {name: counts, type: array}
          results:
            - name: words
          steps:
            - name: add
              image: busybox
              args: ["$(params.counts[*])"]
              script: |
                total=0
                for count in "$@"; do total=$((total + count)); done
                echo "$total words in $# files"
                printf %s "$total" >$(results.words.path)
    results:
      - name: words
        value: $(tasks.total.results.words)
