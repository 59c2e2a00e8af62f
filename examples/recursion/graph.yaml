# Flips a coin, and calls itself until the coin shows heads.
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata:
  name: coin-flip
spec:
  description: Flips a coin until it shows heads
  params:
    - {name: seed, description: The same seed gives the same flips}
    - {name: count, default: "1"}
  tasks:
    - name: flip
      taskSpec:
        results:
          - name: side
        steps:
          - name: flip
            image: busybox
            env:
              - {name: TOSS, value: $(params.seed)-$(params.count)}
            script: |
              side=tails
              if echo "$TOSS" | sha256sum | grep -q '^[0-7]'; then side=heads; fi
              printf %s "$side" | tee $(results.side.path)
    - name: again
      when:
        - cel: tasks.flip.results.side == "tails"
      graphRef: {name: coin-flip}
      params:
        - {name: seed, value: $(params.seed)}
        - {name: count, cel: int(params.count) + 1}
  results:
    - name: flips
      cel: 'tasks.flip.results.side == "heads" ? params.count : tasks.again.results.flips'
