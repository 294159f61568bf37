package framework

import (
	. "gpumem/internal/advise/rule"
	"gpumem/internal/evidence/logged"
)

const (
	// newShareName is XLA_CLIENT_MEM_FRACTION, and growsPool a pool that is not taken whole at the start.
	newShareName logged.Fact = "new share name"
	growsPool    logged.Fact = "grows pool"
)

const (
	// tensorflowTensor leaves a scalar's size unknown.
	tensorflowTensor = `OOM when allocating tensor with shape ((?P<tensor>\[[\d,]+\] and type \w+?)|` +
		`\[\] and type \w+?) on /`
	// poolRanOut follows the allocator's name. A size under 1 KiB has a bare B. The same words with "freed_by_count"
	// after the size are a harmless warning.
	poolRanOut = ` ran out of memory trying to allocate {requested} B? (\(rounded|\. Current)`
)

// xlaWording is JAX's and TensorFlow's, which share an allocator.
var xlaWording = logged.Wording{ProgramBy: xlaProgram, Clauses: []logged.Clause{
	logged.Fails(logged.Refused, "_bfc) ran|trying to allocate",
		`Allocator \(GPU_{device}_bfc\)`+poolRanOut),
	logged.Fails(logged.Refused, "Out of memory|trying to allocate",
		`Out of memory while trying to allocate {requested} (with allocator GPU_{device}_bfc)?`, logged.JAX),
	logged.Fails(logged.Refused, "allocate request|device ordinal",
		`Failed to allocate request for {requested} B? \(\d+B\) on device ordinal {device}`, logged.JAX),
	logged.Fails(logged.Refused, "OOM when allocating|and type |by allocator", tensorflowTensor+`…device:GPU:{device}`,
		logged.TensorFlow),
	// A constant or a copy that is placed on a GPU. Nothing follows the type, so the types are spelled out.
	logged.Fails(logged.Refused, "OOM when allocating|tensor of shape", `OOM when allocating tensor of shape `+
		`(?P<tensor>\[[\d,]+\] and type (float|double|half|bfloat16|bool|(u?int|complex)(8|16|32|64|128))?)`,
		logged.TensorFlow),
	// The driver's own pool prints this before the exception. Its Stats are passed over, since their Limit is none.
	logged.Says(logged.Setting, "Reported by CUDA|memory/Total",
		`Reported by CUDA: Free memory/Total memory: {free}/{total}`),
	logged.Fails(logged.Refused, "from device|CUDA_ERROR_OUT",
		`failed to allocate … from device: (RESOURCE_EXHAUSTED: :?)? CUDA_ERROR_OUT_OF_MEMORY`, logged.BackedOff),
	logged.Says(logged.Sequel, "MaxInUse:", `Limit: {pool} … InUse: {allocated} … MaxInUse:`),
	logged.Says(logged.Sequel, "total allocation:", `total allocation: {need}`),
	logged.Says(logged.Setting, "Created device|Created TensorFlow",
		`Created (TensorFlow)? device … GPU:{device} with {pool} memory (… name: `+
			`[^,]*?[-a-zA-Z](?P<total__>\d{1,3}GB))?`,
		logged.TensorFlow),
	logged.Says(logged.Setting, "CLIENT_MEM_FRACTION", `CLIENT_MEM_FRACTION ['"\]]* [:=] ['"]? 0?(?P<share__>\.\d+)`,
		logged.JAX),
	logged.Says(logged.Sign, "XlaRuntimeError|JaxRuntimeError", "", logged.JAX, logged.OwnWords),
	logged.Says(logged.Setting, "XLA_CLIENT_MEM", `XLA_CLIENT_MEM_FRACTION ['"\]]* [:=]`, newShareName),
	logged.Says(logged.Setting, "CLIENT_PREALLOCATE", `CLIENT_PREALLOCATE ['"\]]* [:=] ['"]? (false|False)`, growsPool),
	logged.Says(logged.Setting, "ALLOW_GROWTH", `ALLOW_GROWTH ['"\]]* [:=] ['"]? true`, growsPool),
	logged.Fails(logged.Refused, "Dst tensor|not initialized", `Dst tensor is not initialized`, logged.TensorFlow),
	logged.Says(logged.Sign, "in order to run|Dst tensor", `in order to run \w+: Dst tensor`, logged.ForInput),
	logged.Says(logged.Sign, "errors_impl.", "", logged.TensorFlow, logged.OwnWords),
	logged.Says(logged.Sign, "ResourceExhaustedError", "", logged.TensorFlow),
}}

// xlaProgram goes by the exception first, since TensorFlow's compiled code fails in JAX's words.
func xlaProgram(facts logged.Facts) string {
	if facts.Has(logged.JAX) && !facts.Has(logged.TensorFlow) {
		return "jax"
	}
	return "tensorflow"
}

// outsideThePool is a failure of the driver's own, or a CUDA library's, for which the pool left no room.
var outsideThePool = Either(Told(logged.FromDriver), Form(logged.Library))
