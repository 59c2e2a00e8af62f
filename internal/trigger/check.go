package trigger

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/internal/kind/kfp"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// maxTriggers bounds each list of triggers, and so the work of a reconcile and the size of the status.
const maxTriggers = 100

// CheckName rejects a name that is too long to be a label value on the runs.
func CheckName(name string) error {
	if len(name) > validation.LabelValueMaxLength {
		return fmt.Errorf("has %d characters, and labels the runs; use at most %d", len(name), validation.LabelValueMaxLength)
	}
	return nil
}

// Check returns the problems of the named RunConfiguration's spec, which is given as JSON.
func Check(name string, data []byte) compile.Problems {
	var spec v1alpha1.RunConfigurationSpec
	if problems := strict.Decode(data, &spec); len(problems) > 0 {
		return problems
	}
	return check(name, &spec)
}

type checker struct {
	name     string
	problems compile.Problems
}

func check(name string, spec *v1alpha1.RunConfigurationSpec) compile.Problems {
	c := &checker{name: name}
	c.run(&spec.Run)
	c.triggers(spec.Triggers)
	if spec.ConcurrencyPolicy != "" {
		oneOf(c, "concurrencyPolicy", spec.ConcurrencyPolicy, v1alpha1.ConcurrencyAllow, v1alpha1.ConcurrencyForbid, v1alpha1.ConcurrencyReplace)
	}
	if spec.CatchUp != "" {
		oneOf(c, "catchUp", spec.CatchUp, v1alpha1.CatchUpLatest, v1alpha1.CatchUpAll, v1alpha1.CatchUpNone)
	}
	if deadline := spec.StartingDeadline; deadline != nil && deadline.Duration < time.Second {
		c.report("startingDeadline", "is %s; use a second or more, or leave it out", deadline.Duration)
	}
	if limit := spec.HistoryLimit; limit != nil && *limit < 0 {
		c.report("historyLimit", "is %d; use 0 or more", *limit)
	}
	return append(c.problems, compile.CheckRetention(spec.Retention)...)
}

func (c *checker) report(field, format string, args ...any) {
	c.problems = append(c.problems, compile.Problem{Field: field, Message: fmt.Sprintf(format, args...)})
}

func oneOf[T ~string](c *checker, field string, value T, allowed ...T) {
	var names []string
	for _, name := range allowed {
		names = append(names, string(name))
	}
	switch {
	case value == "":
		c.report(field, "missing; use one of: %s", strings.Join(names, ", "))
	case !slices.Contains(allowed, value):
		c.report(field, "unknown value %q; %s", value, strict.Suggest(string(value), names))
	}
}

func (c *checker) objectName(field, name string) {
	switch {
	case name == "":
		c.report(field, "missing; give the object's name")
	case strings.Contains(name, "/"):
		c.report(field, "%q names a namespace; references stay within this one, so give the name alone", name)
	case len(validation.IsDNS1123Subdomain(name)) > 0:
		c.report(field, "%q is not an object's name; use lower-case letters, digits, '-' and '.'", name)
	}
}

// entryName checks the name of an entry in a list, and adds it to taken.
func (c *checker) entryName(field, name string, taken map[string]bool) {
	switch {
	case name == "":
		c.report(field, "missing; give it a name")
	case taken[name]:
		c.report(field, "%q is given twice; remove one", name)
	}
	taken[name] = true
}

func (c *checker) run(run *v1alpha1.RunTemplate) {
	oneOf(c, "run.ref.kind", run.Ref.Kind, compile.KindGraph, v1alpha1.KindKFPPipeline)
	if name, pinned, found := strings.Cut(run.Ref.Name, ":"); found {
		c.report("run.ref.name", "%q has a version; write name: %s, version: %s", run.Ref.Name, name, pinned)
	} else {
		c.objectName("run.ref.name", run.Ref.Name)
	}
	c.kfpFields(run)
	params, workspaces := map[string]bool{}, map[string]bool{}
	for i, param := range run.Params {
		field := fmt.Sprintf("run.params[%d]", i)
		c.entryName(field+".name", param.Name, params)
		c.paramSource(field, param)
		if param.CEL != "" {
			if _, err := parseCEL(param.CEL); err != nil {
				c.report(field+".cel", "%v", err)
			}
		} else if _, err := (paramExpander{macros: run.Ref.Kind == v1alpha1.KindKFPPipeline}).param(param); err != nil {
			c.report(field+".value", "%v", err)
		}
	}
	for i, binding := range run.Workspaces {
		field := fmt.Sprintf("run.workspaces[%d]", i)
		c.entryName(field+".name", binding.Name, workspaces)
		if err := binding.Validate(context.Background()); err != nil {
			c.report(field, "%v; bind one volume, such as persistentVolumeClaim: {claimName: data}", err)
		}
	}
	if run.ServiceAccountName != "" {
		c.objectName("run.serviceAccountName", run.ServiceAccountName)
	}
	if run.Timeout != nil && run.Timeout.Duration < 0 {
		c.report("run.timeout", "is %s; use a positive duration, or leave it out", run.Timeout.Duration)
	}
	c.keys("run.labels", run.Labels)
	c.keys("run.annotations", run.Annotations)
	for _, key := range slices.Sorted(maps.Keys(run.Labels)) {
		if value := run.Labels[key]; len(validation.IsValidLabelValue(value)) > 0 {
			c.report("run.labels."+key, "%q is not a label's value; use at most 63 letters, digits, '-', '_' and '.', or make it an annotation", value)
		}
	}
}

func (c *checker) kfpFields(run *v1alpha1.RunTemplate) {
	isKFP := run.Ref.Kind == v1alpha1.KindKFPPipeline
	if pinned := run.Ref.Version; pinned != "" && !isKFP {
		c.report("run.ref.version", "only a KFPPipeline has versions; remove it")
	} else if pinned != "" && len(validation.IsDNS1123Subdomain(pinned)) > 0 {
		c.report("run.ref.version", "%q is not a version; take one from the KFPPipeline's status.versions", pinned)
	}
	if len(run.Artifacts) > 0 && !isKFP {
		c.report("run.artifacts", "is only for a KFPPipeline; make the output a result of the Graph")
	} else if len(run.Artifacts) > maxTriggers {
		c.report("run.artifacts", "has %d entries; use at most %d", len(run.Artifacts), maxTriggers)
		return
	}
	names := map[string]bool{}
	for i, artifact := range run.Artifacts {
		c.entryName(fmt.Sprintf("run.artifacts[%d].name", i), artifact.Name, names)
		if err := kfp.CheckExport(artifact); err != nil {
			c.report(fmt.Sprintf("run.artifacts[%d].path", i), "%v", err)
		}
	}
}

func (c *checker) paramSource(field string, param v1alpha1.RunParam) {
	switch from := param.ValueFrom; {
	case param.CEL != "" && (from != nil || param.Value != nil):
		c.report(field, "has cel beside value or valueFrom; remove one")
	case from == nil && param.Value == nil && param.CEL == "":
		c.report(field, "has no value; give it value, cel or valueFrom")
	case from == nil:
	case param.Value != nil:
		c.report(field, "has both value and valueFrom; remove one")
	default:
		c.objectName(field+".valueFrom.runConfiguration", from.RunConfiguration)
		if from.Output == "" {
			c.report(field+".valueFrom.output", "missing; name one of that run's results")
		}
		if from.RunConfiguration == c.name && c.name != "" && !from.Optional {
			c.report(field+".valueFrom", "the first run would wait for its own output; set optional: true")
		}
	}
}

// ownKeys are the labels and annotations that Weft puts on a triggered run.
var ownKeys = []string{
	weft.RunConfigurationLabel, weft.TriggerTypeLabel, weft.TriggerSourceLabel, weft.TriggerSourceNamespaceLabel,
	weft.TriggerCauseAnnotation, weft.RunNumberAnnotation, weft.PodTemplateAnnotation, weft.ExportArtifactsAnnotation,
	weft.TriggerTimeAnnotation, weft.ScheduledTimeAnnotation, weft.PreviousScheduledTimeAnnotation,
}

func (c *checker) keys(field string, metadata map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		switch {
		case slices.Contains(ownKeys, key):
			c.report(field+"."+key, "is set by Weft; remove it")
		case len(validation.IsQualifiedName(key)) > 0:
			c.report(field, "%q is not a key; use letters, digits, '-', '_' and '.', after an optional domain and '/'", key)
		}
	}
}

func (c *checker) triggers(triggers v1alpha1.Triggers) {
	if most := max(len(triggers.Schedules), len(triggers.RunConfigurations)); most > maxTriggers {
		c.report("triggers", "has a list of %d; use at most %d, or a second RunConfiguration", most, maxTriggers)
		return
	}
	for i, schedule := range triggers.Schedules {
		c.schedule(fmt.Sprintf("triggers.schedules[%d]", i), schedule)
	}
	for i, change := range triggers.OnChange {
		oneOf(c, fmt.Sprintf("triggers.onChange[%d]", i), change, v1alpha1.OnChangePipeline, v1alpha1.OnChangeRunSpec)
	}
	for i, name := range triggers.RunConfigurations {
		field := fmt.Sprintf("triggers.runConfigurations[%d]", i)
		c.objectName(field, name)
		if name == c.name && name != "" {
			c.report(field, "%q would trigger itself without end; remove it, or use a schedule", name)
		}
	}
}

func (c *checker) schedule(field string, schedule v1alpha1.Schedule) {
	if _, err := parseCron(schedule.Cron); err != nil {
		c.report(field+".cron", "%v", err)
	}
	if _, err := parseZone(schedule.TimeZone); err != nil {
		c.report(field+".timeZone", "%v", err)
	}
	if schedule.EndTime.Before(schedule.StartTime) {
		c.report(field+".endTime", "%s is before startTime; swap them, or remove one", schedule.EndTime.UTC().Format(time.RFC3339))
	}
}
