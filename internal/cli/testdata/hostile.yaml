apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: hostile}
spec:
  customSpec:
    apiVersion: weft.dev/v1alpha1
    kind: Graph
    spec:
      onFailure: continue
      tasks:
        - name: each
          forEach: {items: ["\e[31mred", "two\nlines", "<b>a/b, c=d</b>", "%s%d"]}
          taskSpec:
            results: [{name: out}]
            steps: [{name: work, image: busybox, script: "true"}]
        - name: gate
          approval: {message: "\e]0;owned\a\nforged", users: ["\e[8mhidden"]}
