package expr

import (
	"time"
	_ "time/tzdata" // the image may have no zoneinfo

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
)

const formatTimeName = "formatTime"

// formatTime declares formatTime(timestamp, layout, zone), whose layout is Go's, as in Kubeflow's macros.
var formatTime = cel.Function(formatTimeName,
	cel.Overload("format_time", []*cel.Type{cel.TimestampType, cel.StringType, cel.StringType}, cel.StringType, cel.FunctionBinding(func(args ...ref.Val) ref.Val {
		name := string(args[2].(types.String))
		zone, err := time.LoadLocation(name)
		// The machine's own zone would give another answer in the CLI, or after a restart.
		if err != nil || zone == time.Local {
			return types.NewErr("formatTime: unknown time zone %.60q; use an IANA name, such as Europe/London", name)
		}
		return types.String(args[0].(types.Timestamp).In(zone).Format(string(args[1].(types.String))))
	})))
