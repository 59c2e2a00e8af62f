# Counts the words of every file in a workspace, three files at a time.
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata:
  name: word-count
spec:
  description: Counts the words of each file
  workspaces:
    - name: texts
  tasks:
    - name: list
      taskSpec:
        results:
          - {name: files, type: array}
        steps:
          - name: list
            image: busybox
            workingDir: $(workspaces.texts.path)
            script: |
              printf '[%s]' "$(printf '"%s",' *.txt | sed 's/,$//')" | tee $(results.files.path)
    - name: count
      forEach:
        items: $(tasks.list.results.files)
      parallelism: 3
      retries: 1
      params:
        - {name: file, value: $(item)}
      taskSpec:
        params:
          - name: file
        results:
          - name: words
        steps:
          - name: count
            image: busybox
            workingDir: $(workspaces.texts.path)
            env:
              - {name: FILE, value: $(params.file)}
            script: |
              if [ "$FILE" = flaky.txt ] && [ $(context.task.retry-count) = 0 ]; then
                echo "failing once, to show a retry" && exit 1
              fi
              wc -w <"$FILE" | tr -d ' \n' | tee $(results.words.path)
  results:
    - name: counts
      value: $(tasks.count.results.words[*])
    - name: files
      cel: size(tasks.count.results.words)
