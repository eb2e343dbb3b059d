package gitrepo

import (
	"encoding/binary"
	"strings"
	"sync"
)

// indexes keeps the result of [Layout.gitlinks] for each index until that changes, since
// a large one takes milliseconds to read.
var indexes sync.Map

type indexed struct {
	stamp stamp
	paths []string
}

// gitlinks returns the paths that a repository's index lists as repositories. A
// plain git status enters each of them, whether or not .gitmodules names it.
func (l *Layout) gitlinks(r Repository) []string {
	g, file := l.gitDirs[r.GitDir], r.GitDir+"/index"
	if g == nil {
		return nil
	}
	now := stampOf(file)
	if known, ok := indexes.Load(file); ok && known.(indexed).stamp == now {
		return known.(indexed).paths
	}
	settled := !now.changed.IsZero() && now.changed.Before(fileClock()) // or it could change again with the same stamp
	hashSize := 20
	if strings.Join(values(g.settings, "extensions.objectformat"), "") == "sha256" {
		hashSize = 32
	}
	data, _ := readUpTo(file, maxIndex) // git cannot use it either, or it is not a real one
	paths := parseIndex(data, hashSize)
	if settled {
		indexes.Store(file, indexed{now, paths})
	}
	return paths
}

// parseIndex reads the format of gitformat-index(5), as far as it is sound.
func parseIndex(data string, hashSize int) (gitlinks []string) {
	const header, modeAt, hashAt, gitlink, extended = 12, 24, 40, 0o160000, 0x40
	if len(data) < header || data[:4] != "DIRC" {
		return nil
	}
	number := func(text string) uint32 { return binary.BigEndian.Uint32([]byte(text[:4])) }
	version, count, rest := number(data[4:]), number(data[8:]), data[header:]
	var name []byte
	for flagsAt := hashAt + hashSize; count > 0 && len(rest) > flagsAt+4; count-- {
		at, dropped := flagsAt+2, len(name)
		if rest[flagsAt]&extended != 0 {
			at += 2
		}
		if version == 4 { // a name is the last one, less some bytes, with a new ending
			var size int
			dropped, size = varint(rest[at:])
			at += size
		}
		ending, _, whole := strings.Cut(rest[at:], "\x00")
		if !whole || dropped > len(name) {
			break
		}
		name = append(name[:len(name)-dropped], ending...)
		if number(rest[modeAt:])&0o170000 == gitlink {
			gitlinks = append(gitlinks, string(name))
		}
		size := at + len(ending) + 1
		if version != 4 {
			size = (size + 7) &^ 7
		}
		rest = rest[min(size, len(rest)):]
	}
	return gitlinks
}

// varint reads git's number of variable length. Three bytes hold any path's length.
func varint(text string) (n, size int) {
	for n = -1; size < min(len(text), 3); {
		c := text[size]
		n, size = (n+1)<<7|int(c&0x7f), size+1
		if c < 0x80 {
			break
		}
	}
	return n, size
}
