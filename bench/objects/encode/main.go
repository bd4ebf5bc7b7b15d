// Command encode runs DINOv2-small for check_network.py. It reads 3 x HEIGHT x WIDTH
// little-endian float32 values from stdin, and writes all tokens to stdout likewise.
//
//	encode MODEL HEIGHT WIDTH
package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/sparsight/sparsight/internal/nn"
	"github.com/sparsight/sparsight/matrix"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: encode MODEL HEIGHT WIDTH")
	}
	if err := encodeInput(os.Args[1], strings.Join(os.Args[2:], " ")); err != nil {
		log.Fatal(err)
	}
}

func encodeInput(path, size string) error {
	var height, width int
	if _, err := fmt.Sscan(size, &height, &width); err != nil {
		return err
	}
	ctx, config := context.Background(), nn.DINOv2Small
	network, err := nn.LoadTransformer(ctx, path, config)
	if err != nil {
		return err
	}
	var planes [3]matrix.Matrix
	for i := range planes {
		planes[i] = matrix.New(height, width)
		if err := binary.Read(os.Stdin, binary.LittleEndian, planes[i].Data); err != nil {
			return err
		}
	}
	tokens := matrix.New(1+height*width/(config.PatchSize*config.PatchSize), config.Dims)
	if err := network.Encode(ctx, tokens, nil, planes); err != nil {
		return err
	}
	return binary.Write(os.Stdout, binary.LittleEndian, tokens.Data)
}
