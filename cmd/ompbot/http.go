package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"ompbot/adapters/config"
)

// listen takes any free port when the usual one is busy and no config file asks for it.
func listen(cfg config.Config) (net.Listener, error) {
	listener, err := net.Listen("tcp", cfg.HTTP.Listen)
	if err != nil && cfg.File == "" {
		listener, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err != nil {
		return nil, fmt.Errorf("%w; set http.listen in the config to a free address", err)
	}
	return listener, nil
}

func (r *running) serveHTTP(ctx context.Context, listener net.Listener) error {
	address := listener.Addr().String()
	mux := http.NewServeMux()
	server := &http.Server{
		Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(r.log.Handler(), slog.LevelWarn),
	}
	r.monitor.Mount(mux)
	stop, err := r.mountPrograms(mux, address)
	if err != nil {
		return err
	}
	defer stop()
	if r.page != nil {
		mux.Handle("/", r.page.Handler(r.desk))
		defer r.page.Close()
		fmt.Println("Open the web chat:", r.page.Link(address))
	}
	r.log.Info("ompbot is running", "version", version, "listen", address, "data_dir", r.cfg.DataDir)
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
