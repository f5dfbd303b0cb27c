package omp

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"strings"
)

// contentTag is the four digits by which a patch names the version of a file that it is for.
func contentTag(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, " \t\r")
	}
	return fmt.Sprintf("%04X", uint16(xxh32([]byte(strings.Join(lines, "\n")))))
}

// xxh32 is the 32-bit xxHash with seed 0.
func xxh32(data []byte) uint32 {
	var p1, p2, p3, p4, p5 uint32 = 2654435761, 2246822519, 3266489917, 668265263, 374761393
	word, rotate := binary.LittleEndian.Uint32, bits.RotateLeft32
	h, size := p5, uint32(len(data))
	if len(data) >= 16 {
		lanes := [4]uint32{p1 + p2, p2, 0, -p1}
		for ; len(data) >= 16; data = data[16:] {
			for i := range lanes {
				lanes[i] = rotate(lanes[i]+word(data[4*i:])*p2, 13) * p1
			}
		}
		h = rotate(lanes[0], 1) + rotate(lanes[1], 7) + rotate(lanes[2], 12) + rotate(lanes[3], 18)
	}
	for h += size; len(data) >= 4; data = data[4:] {
		h = rotate(h+word(data)*p3, 17) * p4
	}
	for _, b := range data {
		h = rotate(h+uint32(b)*p5, 11) * p1
	}
	h = (h ^ h>>15) * p2
	h = (h ^ h>>13) * p3
	return h ^ h>>16
}
