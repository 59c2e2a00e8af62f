package cli

import (
	"os"
	"testing"
)

func TestStartDrafts(t *testing.T) {
	term := newTerminal(t, &stage{})
	graph, err := os.ReadFile("testdata/graph.yaml")
	check(t, err)
	term.in = string(graph)
	const start = "start --dry-run -f - "
	term.expectGolden("start",
		start+"-p date=a,b=c -p tables=orders,users -p db=host:db,port:5432 -s loader -l team=data --timeout 1h --prefix-name nightly "+
			"-w name=a,claimName=data,subPath=in -w name=b,emptyDir= -w name=c,secret=keys,item=id=ssh/id -w name=d,volumeClaimTemplateFile=testdata/claim.yaml",
		`start --dry-run -f testdata/pipelinerun.yaml -p tables=["a,b","c"] -p date=today -s loader --timeout 5m -o json`,
		start,
		start+"-p dat=today",
		start+"-p date",
		start+"-p date=today -p db=host",
		start+"-p date=today -w name=a",
		start+"-p date=today -w claimName=data",
		start+"-p date=today -w name=a,claim=data",
		start+"other",
		"start -f testdata/etl.yaml -f testdata/release.yaml",
		"start nightly",
		"start nightly --kind Job",
		"start",
	)
}
