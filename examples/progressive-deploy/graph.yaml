# Rolls a version out one stage at a time. If that stops short, it rolls back the stages that it touched.
#
# The workspace stands in for the clusters: each stage is a file that holds its version.
apiVersion: tekton.dev/v1
kind: Task
metadata:
  name: deploy
spec:
  params:
    - name: stage
    - name: version
  workspaces:
    - name: stages
  results:
    - name: stage
  steps:
    - name: deploy
      image: busybox
      workingDir: $(workspaces.stages.path)
      env:
        - {name: STAGE, value: $(params.stage)}
        - {name: VERSION, value: $(params.version)}
      script: |
        echo "$STAGE now runs $VERSION"
        echo "$VERSION" >"$STAGE"
        rm -f "$STAGE.warm"
        printf %s "$STAGE" >$(results.stage.path)
---
apiVersion: tekton.dev/v1
kind: Task
metadata:
  name: check-health
spec:
  params:
    - name: stage
  workspaces:
    - name: stages
  results:
    - name: state
  steps:
    - name: check
      image: busybox
      workingDir: $(workspaces.stages.path)
      env:
        - {name: STAGE, value: $(params.stage)}
      script: |
        # A stage is healthy from its second check, unless its version ends in -broken.
        state=starting
        if [ -e "$STAGE.warm" ] && ! grep -q -e '-broken$' "$STAGE"; then state=healthy; fi
        touch "$STAGE.warm"
        printf %s "$state" | tee $(results.state.path)
---
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata:
  name: progressive-deploy
spec:
  description: Deploys to dev, staging and production in turn
  params:
    - name: version
    - name: previous
    - {name: approvers, description: The group that may approve production}
  workspaces:
    - name: stages
  tasks:
    - name: rollout
      forEach:
        items: [dev, staging, production]
      parallelism: 1
      params:
        - {name: stage, value: $(item)}
      graphSpec:
        params:
          - name: stage
        tasks:
          - name: approve
            when:
              - cel: params.stage == "production"
            approval:
              message: Deploy $(params.version) to production?
              groups: [$(params.approvers)]
            timeout: 24h
          - name: deploy
            runAfter: [approve]
            taskRef: {name: deploy}
            params:
              - {name: stage, value: $(params.stage)}
              - {name: version, value: $(params.version)}
            workspaces:
              - name: stages
          - name: soak
            runAfter: [deploy]
            wait: {duration: 2s}
          - name: health
            runAfter: [soak]
            taskRef: {name: check-health}
            repeat: {until: results.state == "healthy", interval: 1s, limit: 3}
            params:
              - {name: stage, value: $(params.stage)}
            workspaces:
              - name: stages
        results:
          # A deploy that failed or was cancelled half way has touched its stage too.
          - name: touched
            cel: tasks.deploy.status != "Skipped"
  finally:
    - name: rollback
      when:
        - {input: $(context.graph.stopReason), operator: notin, values: [""]}
      forEach:
        cel: tasks.rollout.iterations.filter(i, has(i.results.touched) && i.results.touched == "true").map(i, i.key).reverse()
      parallelism: 1
      onFailure: continue
      taskRef: {name: deploy}
      params:
        - {name: stage, value: $(item)}
        - {name: version, value: $(params.previous)}
      workspaces:
        - name: stages
  results:
    - name: healthy
      cel: tasks.rollout.iterations.filter(i, i.status == "Succeeded").map(i, i.key)
    - name: rolled-back
      cel: tasks.rollback.iterations.filter(i, i.status == "Succeeded").map(i, i.key)
