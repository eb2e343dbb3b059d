package postgres_test

import (
	"os"
	"strings"
	"testing"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/test/testpg"
	"github.com/turnstate/turnstate/negotiation"
)

// frozen loads a log as its first release wrote it.
func frozen(t *testing.T) (url string) {
	url = testpg.URL(t)
	dump, err := os.ReadFile("../../testdata/postgres/v1.sql")
	is(t, err, nil)
	testpg.Exec(t, url, "create schema "+schemaOf(t, url)+";"+string(dump))
	return url
}

func catalogue(t *testing.T, url string) (text string) {
	is(t, testpg.Connect(t, url).QueryRow(t.Context(), `
		with ours as (select * from pg_class where relnamespace = current_schema()::regnamespace)
		select string_agg(line, E'\n' order by line) from (
			select concat_ws(' ', relname, relkind, relpersistence, reloptions, pg_get_indexdef(oid)) from ours
			union all
			select concat_ws(' ', relname, attnum, attname, format_type(atttypid, atttypmod), attnotnull, attstorage, attidentity,
				(select pg_get_expr(adbin, adrelid) from pg_attrdef where adrelid = attrelid and adnum = attnum))
			from ours join pg_attribute on attrelid = ours.oid where attnum > 0
			union all
			select concat_ws(' ', relname, pg_get_constraintdef(c.oid)) from ours join pg_constraint c on conrelid = ours.oid
			union all
			select 'version ' || version from turnstate_format
		) lines (line)`).Scan(&text), nil)
	return strings.ReplaceAll(text, schemaOf(t, url), "")
}

func TestSchemaIsTheFrozenOne(t *testing.T) {
	t.Parallel()
	url := testpg.URL(t)
	open(t, url, steady)
	equal(t, "the schema", catalogue(t, url), catalogue(t, frozen(t)))
}

func TestFrozenLogKeepsItsDenial(t *testing.T) {
	t.Parallel()
	e, ctx := host(t, frozen(t), steady), t.Context()
	sum, err := e.Summary(ctx, "s")
	is(t, err, nil)
	equal(t, "the status", sum.Turn.Status, negotiation.Interrupted)
	equal(t, "the denial is restored", sum.Denial != nil, true)
	is(t, e.Abandon(ctx, "s", engine.Operator{}), nil)
}
