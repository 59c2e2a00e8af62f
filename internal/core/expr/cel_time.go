package expr

import (
	"time"
	_ "time/tzdata" // the image may have no zoneinfo

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
)

const formatTimeName, parseTimeName = "formatTime", "parseTime"

// formatTime declares formatTime(timestamp, layout, zone), whose layout is Go's, as in Kubeflow's macros.
var formatTime = cel.Function(formatTimeName,
	cel.Overload("format_time", []*cel.Type{cel.TimestampType, cel.StringType, cel.StringType}, cel.StringType, inZone(formatTimeName,
		func(at ref.Val, layout string, zone *time.Location) ref.Val {
			return types.String(at.(types.Timestamp).In(zone).Format(layout))
		})))

// parseTime declares its reverse, parseTime(text, layout, zone).
var parseTime = cel.Function(parseTimeName,
	cel.Overload("parse_time", []*cel.Type{cel.StringType, cel.StringType, cel.StringType}, cel.TimestampType, inZone(parseTimeName,
		func(text ref.Val, layout string, zone *time.Location) ref.Val {
			at, err := time.ParseInLocation(layout, string(text.(types.String)), zone)
			if err != nil {
				return types.NewErr("the text does not have that layout; write Go's, such as 2006-01-02")
			}
			return types.Timestamp{Time: at}
		})))

func inZone(function string, call func(first ref.Val, layout string, zone *time.Location) ref.Val) cel.OverloadOpt {
	return cel.FunctionBinding(func(args ...ref.Val) ref.Val {
		name := string(args[2].(types.String))
		zone, err := time.LoadLocation(name)
		// The machine's own zone would give another answer in the CLI, or after a restart.
		if err != nil || zone == time.Local {
			return types.NewErr("%s: unknown time zone %.60q; use an IANA name, such as Europe/London", function, name)
		}
		return call(args[0], string(args[1].(types.String)), zone)
	})
}
