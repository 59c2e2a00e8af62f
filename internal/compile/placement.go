package compile

// KindPlacement is the kind of plan.Question that the names of the decided clusters answer, as a JSON array.
const KindPlacement = "Placement"
