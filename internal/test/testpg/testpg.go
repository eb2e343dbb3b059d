// Package testpg gives tests a real Postgres server.
package testpg

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/turnstate/turnstate/internal/test/testenv"
)

// Variable names the URL of a server on which tests may create schemas.
const Variable = "TURNSTATE_TEST_POSTGRES"

// URL returns the URL of a log that does not exist yet, in a schema of its own
// that is dropped after the test. Without a server it skips the test.
func URL(t testing.TB) string {
	t.Helper()
	server := os.Getenv(Variable)
	if server == "" {
		testenv.Skip(t, "there is no Postgres server; set "+Variable+", or run under .ci/postgres")
	}
	schema := "test_" + strings.ToLower(rand.Text())
	t.Cleanup(func() { Exec(t, server, "drop schema if exists "+schema+" cascade") })
	return With(t, server, "schema", schema)
}

// With returns a URL with one parameter set, or removed if value is empty.
func With(t testing.TB, address, name, value string) string {
	t.Helper()
	u, err := url.Parse(address)
	if err != nil {
		t.Fatal("the server's URL is malformed")
	}
	query := u.Query()
	query.Set(name, value)
	if value == "" {
		query.Del(name)
	}
	u.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")
	return u.String()
}

// Connect returns a connection on which the log's tables need no schema. It is
// closed after the test.
func Connect(t testing.TB, address string) *pgx.Conn {
	t.Helper()
	conn := connect(t, address)
	t.Cleanup(func() { conn.Close(context.WithoutCancel(t.Context())) })
	return conn
}

// Exec runs statements on a connection like that of [Connect].
func Exec(t testing.TB, address, sql string) {
	t.Helper()
	conn, ctx := connect(t, address), context.WithoutCancel(t.Context())
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, sql); err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
}

func connect(t testing.TB, address string) *pgx.Conn {
	t.Helper()
	config, err := pgx.ParseConfig(address)
	if err != nil {
		t.Fatal(err)
	}
	params := config.RuntimeParams
	if schema := params["schema"]; schema != "" {
		params["search_path"] = pgx.Identifier{schema}.Sanitize()
	}
	for _, ours := range []string{"schema", "lease", "timeout"} {
		delete(params, ours)
	}
	conn, err := pgx.ConnectConfig(context.WithoutCancel(t.Context()), config)
	if err != nil {
		t.Fatal(err)
	}
	return conn
}
