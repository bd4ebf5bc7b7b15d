package simd

import (
	"slices"

	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// commutativeOpcodes can exchange their first two operands, and take the first from memory.
var commutativeOpcodes = []string{"VADDPS", "VMULPS", "VANDPS", "VFMADD231PS", "VFNMADD231PS", "VPADDD", "VPMULLD"}

// foldLoads turns a vector load that only the next instruction reads into a
// memory operand, which saves an instruction and a physical register.
func foldLoads(f *ir.Function) error {
	useCounts := map[reg.ID]int{}
	for _, instruction := range f.Instructions() {
		for _, op := range instruction.Operands {
			for _, r := range operand.Registers(op) {
				useCounts[r.ID()]++
			}
		}
	}
	for i := 0; i+1 < len(f.Nodes); i++ {
		load, _ := f.Nodes[i].(*ir.Instruction)
		user, _ := f.Nodes[i+1].(*ir.Instruction)
		if load == nil || load.Opcode != "VMOVUPS" || len(load.Operands) != 2 || !operand.IsMem(load.Operands[0]) ||
			user == nil || !slices.Contains(commutativeOpcodes, user.Opcode) {
			continue
		}
		address, vector := load.Operands[0], load.Operands[1]
		if index := slices.Index(user.Operands[:2], vector); index >= 0 && useCounts[vector.(reg.Register).ID()] == 2 {
			user.Operands[0], user.Operands[1] = address, user.Operands[1-index]
			user.Inputs[slices.Index(user.Inputs, vector)] = address
			f.Nodes = slices.Delete(f.Nodes, i, i+1)
		}
	}
	return nil
}
