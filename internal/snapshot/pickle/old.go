package pickle

import (
	"bytes"
	"fmt"
	"math"
	"math/big"

	gopickle "github.com/nlpodyssey/gopickle/pickle"
	"github.com/nlpodyssey/gopickle/types"
)

// DecodeOld reads a pickle of protocol 0 or 1 through gopickle. unused is what follows it.
func DecodeOld(data []byte, builder *Builder) (root Value, unused []byte, err error) {
	checked, unused, err := checkOld(data, builder)
	if err == nil {
		root, err = load(checked, builder)
	}
	return root, unused, err
}

// load trusts data's lengths: gopickle allocates what they declare before it reads.
func load(data []byte, builder *Builder) (root Value, err error) {
	defer func() {
		// gopickle panics on opcodes in a wrong order.
		if recover() != nil {
			root, err = Value{}, errMalformed
		}
	}()
	unpickler := gopickle.NewUnpickler(bytes.NewReader(data))
	unpickler.FindClass = func(_, _ string) (any, error) { return &inert{}, nil }
	object, err := unpickler.Load()
	if err != nil {
		return Value{}, fmt.Errorf("%w: %.100s", errMalformed, err.Error())
	}
	c := converter{builder, map[any]Value{}}
	if err := c.push(object); err != nil {
		return Value{}, err
	}
	return builder.Result()
}

// inert stands for every class and instance, and accepts whatever a pickle does to them.
// One that is given keys, such as an OrderedDict, keeps them.
type inert struct{ types.Dict }

func (*inert) Call(...any) (any, error)  { return &inert{}, nil }
func (*inert) PyNew(...any) (any, error) { return &inert{}, nil }
func (*inert) PySetState(any) error      { return nil }
func (*inert) Append(any)                {}

// converter feeds gopickle's objects to a Builder, each shared container once.
type converter struct {
	*Builder
	done map[any]Value
}

func (c converter) push(object any) error {
	switch o := object.(type) {
	case *types.List:
		return c.pushContainer(o, List, *o)
	case *types.Tuple:
		return c.pushContainer(o, List, *o)
	case *inert:
		if o.Len() > 0 {
			return c.push(&o.Dict)
		}
	case *types.Dict:
		if v, ok := c.done[o]; ok {
			c.Push(v)
			return nil
		}
		pairs := make([]any, 0, 2*o.Len())
		for _, entry := range *o {
			pairs = append(pairs, entry.Key, entry.Value)
		}
		return c.pushContainer(o, Dict, pairs)
	}
	c.Push(c.scalar(object))
	return nil
}

func (c converter) pushContainer(identity any, kind Kind, items []any) error {
	if v, ok := c.done[identity]; ok {
		c.Push(v)
		return nil
	}
	c.done[identity] = Value{Kind: Foreign} // what a container that holds itself sees
	if err := c.Open(kind); err != nil {
		return err
	}
	for _, item := range items {
		if err := c.push(item); err != nil {
			return err
		}
	}
	if err := c.Close(); err != nil {
		return err
	}
	c.done[identity] = c.stack[len(c.stack)-1]
	return nil
}

func (c converter) scalar(object any) Value {
	switch o := object.(type) {
	case nil:
		return Value{Kind: None}
	case bool:
		if o {
			return Value{Kind: Bool, Bits: 1}
		}
		return Value{Kind: Bool}
	case int:
		return Value{Kind: Int, Bits: uint64(o)}
	case *big.Int:
		if o.IsUint64() {
			return Value{Kind: Int, Bits: o.Uint64()}
		}
	case float64:
		return Value{Kind: Float, Bits: math.Float64bits(o)}
	case string:
		return c.Intern([]byte(o))
	}
	return Value{Kind: Foreign}
}
