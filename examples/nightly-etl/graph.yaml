# Loads 30 tables, five at a time, and reports the ones that failed.
#
# This ConfigMap stands in for the warehouse: a table that it has as locked cannot be loaded.
apiVersion: v1
kind: ConfigMap
metadata:
  name: warehouse
data:
  invoices: locked
  refunds: locked
---
apiVersion: tekton.dev/v1
kind: Task
metadata:
  name: load-table
spec:
  params:
    - name: table
  results:
    - name: rows
  steps:
    - name: load
      image: busybox
      env:
        - {name: TABLE, value: $(params.table)}
        - name: STATE
          valueFrom:
            configMapKeyRef: {name: warehouse, key: $(params.table), optional: true}
      script: |
        if [ "$STATE" = locked ]; then echo "table $TABLE is locked" && exit 1; fi
        printf %s "${#TABLE}00" | tee $(results.rows.path)
---
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata:
  name: nightly-etl
spec:
  description: Loads every table, and names those that failed
  params:
    - name: date
  onFailure: continue
  resumeKey: nightly-etl-$(params.date)
  tasks:
    - name: list
      taskSpec:
        results:
          - {name: tables, type: array}
        steps:
          - name: list
            image: busybox
            script: |
              tee $(results.tables.path) <<END
              ["accounts", "addresses", "brands", "campaigns", "carriers", "carts", "categories", "clicks",
               "coupons", "currencies", "customers", "devices", "employees", "events", "inventory", "invoices",
               "orders", "payments", "prices", "products", "ratings", "refunds", "regions", "returns",
               "sessions", "shipments", "stores", "suppliers", "taxes", "tickets"]
              END
    - name: load
      taskRef: {name: load-table}
      forEach:
        items: $(tasks.list.results.tables)
      parallelism: 5
      tolerate: 10%
      params:
        - {name: table, value: $(item)}
    - name: report
      join: done
      params:
        - name: loaded
          cel: tasks.load.iterations.filter(i, i.status == "Succeeded").size()
        - name: failed
          cel: tasks.load.iterations.filter(i, i.status == "Failed").map(i, i.key).join(", ")
      taskSpec:
        params:
          - name: loaded
          - name: failed
        results:
          - name: text
        steps:
          - name: report
            image: busybox
            env:
              - {name: DATE, value: $(params.date)}
              - {name: LOADED, value: $(params.loaded)}
              - {name: FAILED, value: $(params.failed)}
            script: |
              printf '%s: loaded %s tables; failed: %s' "$DATE" "$LOADED" "${FAILED:-none}" | tee $(results.text.path)
  results:
    - name: report
      value: $(tasks.report.results.text)
    - name: rows
      value: $(tasks.load.results.rows[*])
