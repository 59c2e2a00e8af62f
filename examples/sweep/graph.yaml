# Tries pairs of settings, two at a time, until one scores well enough.
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata:
  name: sweep
spec:
  description: Searches for settings that reach a target score
  params:
    - name: target
  tasks:
    - name: train
      matrix:
        params:
          - {name: depth, value: ["2", "4", "6", "8"]}
          - {name: width, value: ["16", "32", "48", "64"]}
      parallelism: 2
      stopWhen: int(results.score) >= int(params.target)
      taskSpec:
        params:
          - name: depth
          - name: width
        results:
          - name: score
        steps:
          - name: train
            image: busybox
            env:
              - {name: DEPTH, value: $(params.depth)}
              - {name: WIDTH, value: $(params.width)}
            script: |
              # In place of training: a hill whose top is at depth 4 and width 32.
              score=$((97 - 3 * (DEPTH - 4) * (DEPTH - 4) - (WIDTH - 32) * (WIDTH - 32) / 32))
              printf %s "$score" | tee $(results.score.path)
  results:
    - name: best
      cel: |
        tasks.train.iterations
          .filter(i, i.status == "Succeeded")
          .sortBy(i, -int(i.results.score))[0].item
    - name: score
      cel: math.greatest(tasks.train.results.score.map(s, int(s)))
