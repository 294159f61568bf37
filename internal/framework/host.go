package framework

import (
	. "gpumem/internal/advise/rule"
	"gpumem/internal/edit"
	"gpumem/internal/evidence/logged"
	"gpumem/internal/trace/stack"
)

// host is memory other than the GPU's, whichever program ran out of it.
var host = Record{
	Signs:   stack.Framework{Name: "host"},
	Checked: "public reports",
	Wording: &hostWording,
	Advice: Advice{Rules: []Rule{
		{
			When: Told(logged.SharedMemory),
			Offer: Keeping(Cap, "Give the container a larger /dev/shm. Under Kubernetes, mount an emptyDir with "+
				"medium: Memory there.", edit.Flag("--shm-size").To("16g")),
		},
		{
			When: Told(logged.Slurm),
			Offer: Looking(Cap, "Raise the job's --mem, or --mem-per-cpu. To see what it asked for and reached:",
				"sacct -o JobID,ReqMem,MaxRSS,State"),
		},
		{
			When: Told(logged.Container),
			Offer: Keeping(Cap,
				"Raise the container's memory limit: resources.limits.memory under Kubernetes, --memory under Docker."),
		},
		{
			When: Told(logged.Ray),
			Offer: Keeping(Other,
				"Run fewer tasks on a node at once, by raising each one's num_cpus. Offload less to the CPU, or add "+
					"RAM."),
		},
		{
			When: Told(logged.CPUAllocator),
			Offer: Keeping(Batch,
				"Make the array smaller, or work on it in chunks. Otherwise add RAM, or on Windows a larger page "+
					"file."),
		},
		{
			When: Told(logged.Pinned),
			Offer: Keeping(Other, "Pin no memory, here or in the offload settings.",
				edit.Argument("DataLoader", "pin_memory").To(false)),
		},
		{
			When: All(FromMessage, Not(Told(logged.CPUAllocator), Told(logged.Ray))),
			Offer: Keeping(Other, "Use fewer workers and prefetch less. Each holds batches and a copy of the dataset.",
				edit.Argument("DataLoader", "num_workers").To(2), edit.Argument("DataLoader", "prefetch_factor").To(1)),
		},
	}},
}

// One kill is told by many: the kernel, the scheduler and the job.
var hostWording = logged.Wording{FailsOnce: true, Clauses: []logged.Clause{
	logged.Fails(logged.Host, "DefaultCPUAllocator|you tried to",
		`DefaultCPUAllocator: (can't allocate|not enough) memory: (you tried to allocate {requested})?`,
		logged.CPUAllocator),
	logged.Fails(logged.Host, "Unable to allocate|for an array", `Unable to allocate {requested} \.? for an array`,
		logged.CPUAllocator),
	logged.Fails(logged.Host, "ran out of memory|trying to allocate",
		`Allocator \((cpu|mklcpu|\w*host_bfc)\)`+poolRanOut, logged.CPUAllocator),
	logged.Fails(logged.Host, "OOM when allocating|by allocator", tensorflowTensor+`…device:CPU:\d+ by allocator`,
		logged.CPUAllocator),
	logged.Fails(logged.Host, "requires more system", `model requires more system memory \({requested}\) than is`,
		logged.CPUAllocator),
	logged.Fails(logged.Host, "failed to alloc |bytes on host", `failed to alloc {requested} on host`, logged.Pinned),
	logged.Fails(logged.Host, "cudaHostAlloc|cudaMallocHost",
		`cuda(HostAlloc|MallocHost) .{0,80} (out of memory|MemoryAllocation)`, logged.Pinned),
	logged.Fails(logged.Host, "insufficient shared|memory (shm)", `insufficient shared memory \(shm\)`,
		logged.SharedMemory),
	logged.Fails(logged.Host, "DataLoader worker|by signal",
		`DataLoader worker \(pid \d+\) is killed by signal: Bus error`,
		logged.SharedMemory),
	logged.Fails(logged.Host, "file </torch_|No space left", `file </torch_\w+>: No space left on device`,
		logged.SharedMemory),
	logged.Fails(logged.Host, "DataLoader worker|by signal",
		`DataLoader worker \(pid \d+\) is killed by signal: Killed`,
		logged.WorkerKilled),
	logged.Fails(logged.Host, "oom_kill |oom-kill |OOM Killed|out-of-memory handler",
		`Detected \d+ oom.kill event|have been OOM Killed|by the cgroup out-of-memory handler`, logged.Slurm),
	logged.Fails(logged.Host, "Out Of Memory|job memory limit",
		`tasks? [\d,-]+: Out Of Memory|Exceeded job memory limit`, logged.Slurm),
	// docker inspect prints the word as a field, which may be false. Slurm's "been OOM Killed" is no container's.
	logged.Fails(logged.Host, "OOMKilled", `(^|[^n]|[^e]n) OOMKilled (["':=]* true|["']? ([^"':=]|$))`,
		logged.Container),
	logged.Fails(logged.Host, "was killed|running low|memory pressure",
		`(was killed due to the)? node running low on memory|killed due to memory pressure \(OOM\)`, logged.Ray),
	logged.Fails(logged.Host, "ut of memory: |Killed process", `[Oo]ut of memory: Kill(ed)? process \d`, logged.Kernel),
	logged.Fails(logged.Host, "Failed to CUDA|host alloc", `Failed to CUDA host alloc {requested}`, logged.Pinned),
	logged.Fails(logged.Host, "cuMemHostAlloc", `cuMemHostAlloc results in CUDA_ERROR_OUT_OF_MEMORY`, logged.Pinned),
}}
