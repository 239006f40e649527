package peers

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const (
	activeMQHome = "/usr/share/activemq"
	activeMQJar  = activeMQHome + "/bin/activemq.jar"
)

// activeMQConfig takes KahaDB's attributes, and the OpenWire and STOMP addresses.
// Spring fills in ${activemq.data}.
const activeMQConfig = `<beans xmlns="http://www.springframework.org/schema/beans"
       xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
       xsi:schemaLocation="
         http://www.springframework.org/schema/beans http://www.springframework.org/schema/beans/spring-beans.xsd
         http://activemq.apache.org/schema/core http://activemq.apache.org/schema/core/activemq-core.xsd">
  <bean class="org.springframework.beans.factory.config.PropertyPlaceholderConfigurer"/>
  <broker xmlns="http://activemq.apache.org/schema/core"
          brokerName="peer" dataDirectory="${activemq.data}" schedulerSupport="true" useJmx="false">
    <destinationPolicy>
      <policyMap>
        <policyEntries>
          <policyEntry queue="jms.>" prioritizedMessages="true"/>
        </policyEntries>
      </policyMap>
    </destinationPolicy>
    <persistenceAdapter>
      <kahaDB directory="${activemq.data}/kahadb" %s/>
    </persistenceAdapter>
    <transportConnectors>
      <transportConnector name="openwire" uri="tcp://%s"/>
      <transportConnector name="stomp" uri="stomp://%s"/>
    </transportConnectors>
  </broker>
</beans>
`

// StartActiveMQ starts Debian's ActiveMQ Classic and waits until it listens.
// It speaks STOMP and OpenWire, and accepts any login. Queues whose names start with
// "jms." are ordered by priority. Each setting is an attribute of its store, as in name="value".
func StartActiveMQ(ctx context.Context, o Options, kahaDB ...string) (*Broker, error) {
	if err := installActiveMQ(ctx); err != nil {
		return nil, err
	}
	b, ports, err := prepare("ActiveMQ", o, 2)
	if err != nil {
		return nil, err
	}
	b.STOMPAddr, b.OpenWireAddr = loopback(ports[0]), loopback(ports[1])
	config := filepath.Join(b.dir, "activemq.xml")
	if err := os.WriteFile(config, fmt.Appendf(nil, activeMQConfig, strings.Join(kahaDB, " "), b.OpenWireAddr, b.STOMPAddr), 0o600); err != nil {
		return nil, err
	}
	b.launch = b.direct(os.Environ(), b.STOMPAddr, "java", "-Xmx2g",
		"-Dactivemq.home="+activeMQHome, "-Dactivemq.base="+b.dir, "-Dactivemq.conf="+b.dir, "-Dactivemq.data="+b.DataDir,
		"-jar", activeMQJar, "start", "xbean:file:"+config)
	return b.start(ctx)
}

// EditActiveMQ replaces a text in the activemq.xml of a broker from StartActiveMQ, and restarts that.
func EditActiveMQ(ctx context.Context, b *Broker, old, replacement string) error {
	config := filepath.Join(b.dir, "activemq.xml")
	text, err := os.ReadFile(config)
	if err != nil {
		return err
	}
	if !strings.Contains(string(text), old) {
		return fmt.Errorf("%s has no %s", config, old)
	}
	if err := os.WriteFile(config, []byte(strings.Replace(string(text), old, replacement, 1)), 0o600); err != nil {
		return err
	}
	return b.Restart(ctx)
}

func installActiveMQ(ctx context.Context) error {
	if _, err := os.Stat(activeMQJar); err == nil {
		return nil
	}
	err := install(ctx, "apt-get", "update", "--quiet")
	if err == nil {
		err = install(ctx, "apt-get", "install", "--yes", "--quiet", "--no-install-recommends", "activemq")
	}
	if err != nil {
		return fmt.Errorf("cannot install ActiveMQ; as root on Debian, run `apt-get install activemq`: %w", err)
	}
	return nil
}
