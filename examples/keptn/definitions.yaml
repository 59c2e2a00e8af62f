apiVersion: lifecycle.keptn.sh/v1
kind: KeptnTaskDefinition
metadata:
  name: check-window
spec:
  retries: 2
  deno:
    parameters:
      map:
        opens: "2020-01-01"
    inline:
      code: |
        const { opens, region } = JSON.parse(Deno.env.get("DATA"));
        const { appName, appVersion } = JSON.parse(Deno.env.get("KEPTN_CONTEXT"));
        if (new Date() < new Date(opens)) {
          console.log(`too early for ${appName}`);
          Deno.exit(1);
        }
        console.log(`${appName} ${appVersion} may go to ${region}`);
---
apiVersion: lifecycle.keptn.sh/v1
kind: KeptnTaskDefinition
metadata:
  name: notify
spec:
  python:
    parameters:
      map:
        channel: general
    inline:
      code: |
        import json, os
        data, context = json.loads(os.environ["DATA"]), json.loads(os.environ["KEPTN_CONTEXT"])
        print(f"#{data['channel']}: {context['taskType']}-deployment of {context['appName']}")
---
apiVersion: lifecycle.keptn.sh/v1
kind: KeptnTaskDefinition
metadata:
  name: notify-releases
spec:
  python:
    functionRef:
      name: notify
    parameters:
      map:
        channel: releases
