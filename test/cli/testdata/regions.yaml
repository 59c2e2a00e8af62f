apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: regions}
spec:
  params: [{name: full, default: south}]
  tasks:
    - name: build
      outputs: [{name: site, workspace: out}]
      taskSpec:
        workspaces: [{name: out}]
        steps: [{image: busybox, script: "cd $(workspaces.out.path); echo hello >index.html; ln -s index.html home.html"}]
    - name: deploy
      runAfter: [build]
      forEach: {items: [north, south]}
      onFailure: continue
      params: [{name: region, value: $(item)}]
      graphSpec:
        params: [{name: region}]
        tasks:
          - name: copy
            params: [{name: fits, cel: "params.region != params.full"}]
            taskSpec:
              steps: [{image: busybox, script: "$(params.fits) || { echo '<img src=x onerror=alert(1)> the disk is full'; exit 3; }"}]
    - name: announce
      runAfter: [deploy]
      wait: {duration: 1s}
