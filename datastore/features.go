package datastore

import (
	"context"
	"encoding/json"

	"github.com/sparsight/sparsight/internal/sliceutil"
)

// FeatureKey names one group of cached features. A sample has at most one version
// of each group, so a new version of one group leaves the others valid.
type FeatureKey struct{ Group, Version string }

// Features returns each sample's features under key, or nil where there are none.
func (s *Store) Features(ctx context.Context, key FeatureKey, ids ...int64) ([][]byte, error) {
	features := make([][]byte, len(ids))
	err := s.read(ctx, func(t *tx) {
		if !t.hasCache() {
			return
		}
		for i, id := range ids {
			t.queryRow("SELECT data FROM features WHERE sample = ? AND feature_group = ? AND version = ?",
				[]any{id, key.Group, key.Version}, (*ownedBlob)(&features[i]))
		}
	})
	return features, err
}

// SetFeatures stores features[i] for the sample ids[i], in place of any version of
// key's group. It skips nil features, and samples that have been removed.
func (s *Store) SetFeatures(ctx context.Context, key FeatureKey, ids []int64, features [][]byte) error {
	return s.write(ctx, func(t *tx) {
		for i, data := range features {
			t.putFeatures(key, ids[i], data)
		}
	})
}

func (t *tx) putFeatures(key FeatureKey, sampleID int64, data []byte) {
	if len(data) > 0 {
		t.exec("INSERT OR REPLACE INTO features SELECT id, ?, ?, ?, ? FROM samples WHERE id = ?", key.Group, key.Version, getPadding(data), data, sampleID)
	}
}

// SetFeatureConfig records another way of computing features. It drops the model,
// and the features of every group that is not in keys.
func (s *Store) SetFeatureConfig(ctx context.Context, config string, keys ...FeatureKey) error {
	groups, err := json.Marshal(sliceutil.Map(keys, func(key FeatureKey) string { return key.Group }))
	if err != nil {
		return err
	}
	return s.write(ctx, func(t *tx) {
		t.setFeatureConfig(config)
		t.exec("DELETE FROM features WHERE feature_group NOT IN (SELECT value FROM json_each(?))", string(groups))
	})
}

func (t *tx) setFeatureConfig(config string) {
	t.exec("UPDATE gallery SET recipe = ?, revision = revision + 1, epoch = epoch + 1", config)
	t.dropModel()
}
