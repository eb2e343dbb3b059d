package boltfile

var zeros [maxPrepared]byte

// prepare sets how the file grows, and writes zeros ahead of the bytes in use.
// bbolt grows a file with a hole, and a sync that fills part of a hole must also
// write where its blocks went, which doubles its time.
func (f *File) prepare(used int64) error {
	f.db.AllocSize = int(min(max(used/8, minGrowth), maxGrowth))
	ahead := min(used/8, maxPrepared)
	if f.prepared >= used+ahead/4 {
		return nil
	}
	info, err := f.file.Stat()
	if err != nil {
		return err
	}
	from, to := max(f.prepared, used), min(used+ahead, info.Size())
	if from < to {
		_, err = f.file.WriteAt(zeros[:to-from], from)
		f.prepared = to
	}
	return err
}
