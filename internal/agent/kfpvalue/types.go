package kfpvalue

// Type is a parameter's type.
type Type string

// The types.
const (
	String      Type = "STRING"
	Integer     Type = "NUMBER_INTEGER"
	Double      Type = "NUMBER_DOUBLE"
	Boolean     Type = "BOOLEAN"
	List        Type = "LIST"
	Struct      Type = "STRUCT"
	FinalStatus Type = "TASK_FINAL_STATUS"
	TaskConfig  Type = "TASK_CONFIG"
)

// EnvVar is an environment variable.
type EnvVar struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}
