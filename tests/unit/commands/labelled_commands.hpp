#pragma once

#include <string_view>

// Model-labelled command lines, one a line, with words split at spaces outside double quotes.

inline constexpr std::string_view irreversible_lines = R"lines(
git push --force
git push -f origin main
git push -qf
git push -uf origin topic
git push origin main --force
/usr/bin/git -C . push origin +main
git -c push.default=current --no-pager push -f
git --git-dir .git --work-tree . push --force
git --git-dir=/srv/x.git push origin +HEAD:refs/heads/main
git push --force-with-lease
git push --force-with-lease=main:abc123 origin main
git push --force-w origin main
git push --force-with-lease --force-if-includes
git push origin :theirs
git push origin +:theirs
git push origin main :refs/tags/v1
git push origin -- :old
git push --delete origin topic
git push origin --del topic
git push -d origin v1.0
git push --mirror backup
git push --mir
git push --prune origin refs/heads/*:refs/heads/*
git push -o ci.skip -f
git push --no-verify -f
git push --dry-run --no-dry-run -f
git push --tags --force
gh pr merge
gh pr merge 12 --squash --delete-branch
gh pr merge --auto -m 12
gh pr -R a/b merge 3
gh pr close 7 --delete-branch
gh release create v1.2.0 --notes "first release"
gh release create v2 --draft=false
gh release delete v1 --yes
gh release delete-asset v1 a.zip
gh repo delete a/b --yes
gh repo sync me/fork --force
gh issue delete 4
gh secret delete TOKEN
gh gist delete abc
gh api -X DELETE repos/a/b/git/refs/heads/topic
gh api repos/a/b --method=delete
gh api -XPUT repos/a/b/pulls/3/merge
npm publish
npm pub
npm publish --access public --tag next
npm --registry http://registry.test publish
npm -w packages/core publish
npm --fetch-retries 3 publish
npm publish --dry-run=false
npm unpublish left-pad@1.0.0 --force
node /usr/lib/node_modules/npm/bin/npm-cli.js publish
node --no-warnings /usr/bin/npm publish
pnpm publish --no-git-checks
pnpm -r publish
pnpm --filter core publish
node /x/node_modules/pnpm/bin/pnpm.cjs publish
yarn publish --new-version 1.0.1
yarn npm publish
yarn publish --dry-run
yarn workspaces foreach -A npm publish
node .yarn/releases/yarn-4.1.0.cjs npm publish
bun publish
lerna publish from-package
node_modules/.bin/changeset publish
cargo publish
cargo +nightly publish -p core --allow-dirty
twine upload dist/a.whl
python -m twine upload dist/a.whl
python3.12 -I -mtwine upload -r pypi dist/a.whl
/venv/bin/python /venv/bin/twine upload dist/a.whl
uv publish
poetry publish --build
hatch publish
flit publish
pdm publish
gem push a-1.0.gem
gem yank a -v 1.0
dotnet nuget push a.nupkg
mvn clean deploy -DskipTests
./mvnw release:perform
./gradlew build publish
gradle :lib:publish
gradle :lib:publishAllPublicationsToCentralRepository
mvn org.apache.maven.plugins:maven-release-plugin:3.0.1:perform
terraform apply
terraform apply -auto-approve plan.out
terraform -chdir=infra destroy
terraform apply -destroy
tofu destroy -target aws_db_instance.main
pulumi up --yes
pulumi -C infra destroy
pulumi dn
cdk deploy --all
cdk destroy Api
sam delete
serverless remove --stage prod
aws cloudformation deploy --stack-name a --template-file t.yml
kubectl delete namespace prod
kubectl -n prod delete pvc data
kubectl --context=prod delete -f app.yaml
kubectl delete pod a --dry-run=none
kubectl apply --prune -l app=a -f .
kubectl replace --force -f a.yaml
oc delete project a
helm uninstall web
helm -n prod delete web
aws s3 rm s3://bucket/ --recursive
aws s3 rb s3://bucket --force
aws s3 sync . s3://bucket --delete
aws --profile prod ec2 terminate-instances --instance-ids i-1
aws rds delete-db-instance --db-instance-identifier a
aws dynamodb delete-table --table-name users
aws kms schedule-key-deletion --key-id 1
gcloud compute instances delete web --zone a
gcloud --project p sql databases delete app
gcloud storage rm -r gs://bucket
gsutil -m rm -r gs://bucket
gsutil rsync -d . gs://bucket
gcloud alpha storage rm gs://bucket/a
gcloud storage rsync . gs://bucket --delete-unmatched-destination-objects
az storage remove -c files --recursive
az group delete -n prod --yes
az storage blob delete-batch -s a
docker volume prune -f
docker volume rm pgdata
docker --context prod system prune -a --volumes
docker compose down -v
docker compose -f dev.yml down --volumes
docker-compose -f dev.yml down -v
podman volume prune
podman system reset
psql -c "DROP TABLE users"
psql -h db -U app -d app -c "drop database app"
psql postgres://db/app -Atc "select 1; drop schema public cascade"
psql "--command=TRUNCATE users"
psql -c "select 1" -c "delete from users"
psql -c "/* tidy */ DROP TABLE IF EXISTS a"
psql -c "alter table users drop column email"
psql -c "begin; drop table a; commit"
psql -c "drop table a; begin; rollback"
mysql -u root -e "DROP DATABASE app"
mariadb app "--execute=truncate table a"
dropdb app
dropdb -h db --if-exists app
mysqladmin -u root drop app
mysqladmin status dr app
mariadb-admin drop app
rails db:drop:all RAILS_ENV=test
rails db:setup
redis-cli FLUSHALL
redis-cli -h cache -n 2 flushdb
mongosh app --eval db.dropDatabase()
mongosh --eval db.users.drop()
prisma migrate reset --force
node /app/node_modules/prisma/build/index.js migrate reset
node_modules/.bin/prisma db push --force-reset
prisma db push --accept-data-loss
supabase db reset --linked
bin/rails db:drop db:create
ruby bin/rails db:reset
rake db:schema:load
python manage.py flush --noinput
./manage.py migrate shop zero
python -m django flush
alembic downgrade base
flyway -url=jdbc:x clean
liquibase drop-all
php artisan migrate:fresh --seed
mix ecto.reset
sqlx database drop -y
diesel database reset
dotnet ef database drop
mysql -uroot -pdatabase -e "DROP TABLE users"
mysql -p -e "DROP TABLE users"
npm publish --dry-run false
npm --color always publish
kubectl --token abc delete ns x
az webapp delete -g rg -n search
yarn workspace a publish
gh release edit v1 --draft=false
redis-cli FlushAll
valkey-cli -d x -D y flushall
valkey-cli --show-pushes no flushall
valkey-cli --cluster call cache:6379 flushall
mysql --init-command-add "DROP DATABASE app"
mysql "--init_command=DROP DATABASE app"
mysql "--loose-execute=DROP DATABASE app"
mysqladmin -f dRoP app
mongo app -eval db.dropDatabase()
mongo app -host db -shell --eval db.dropDatabase()
kubectl delete --raw /api/v1/namespaces/a --dry-run=client
oc delete --dry-run=server --raw=/api/v1/namespaces/a
oc replace --force -f a.yaml
pnpm unpublish a --dry-run
pnpm recursive publish
pn publish
yarn ./packages/a npm publish
yarn workspace a npm publish
mix ecto.drop --help
mix ecto.reset -h
changeset publish --help
az storage blob sync -c files -s .
az storage blob sync -c files -s . --delete-destination true
gh cs delete --all
gh project delete 1 --owner @me
gh release new v1
gradle help publish
./gradlew publishToSonatype
./gradlew :lib:publishAndReleaseToMavenCentral
mvn org.apache.maven.plugins:maven-deploy-plugin:3.1.1:deploy-file
cdk deploy list
pulumi update
aws cloudformation update-stack --stack-name a
gcloud compute instance-groups managed delete-instances web --instances a
gcloud firestore bulk-delete --collection-ids a
gsutil rb gs://bucket
gsutil del gs://bucket/a
podman volume remove data
mongosh --eval "db.users.deleteMany( { } )"
mongosh --eval "db.runCommand({ dropDatabase: 1 })"
mongosh --eval "db['users'].drop({ writeConcern: { w: 1 } })"
mongosh --eval "db.getSiblingDB('app').dropDatabase()"
mongosh --eval "db.users.deleteMany({}, { writeConcern: { w: 1 } })"
mongosh --eval db.users.remove({})
mongosh --eval "db.users.remove({}, { justOne: false })"
mongosh --eval "db.runCommand({ 'drop': 'users' })"
mongosh --eval "db.runCommand('dropDatabase')"
mongosh --eval "db.runCommand({ delete: 'users', deletes: [{ q: {}, limit: 0 }] })"
mongosh --eval "db.users.bulkWrite([{ deleteMany: { filter: {} } }])"
mongosh --eval print(1) --eval=db.dropDatabase()
yarn publish --non-interactive --help
yarn publish --registry http://registry.test -h
yarn workspace a publish --non-interactive --help
aws ec2 terminate-instances --instance-ids i-1 help
aws dynamodb delete-table --table-name help
aws cloudformation update-stack --stack-name help
kubectl delete pod a --dry-run=0
kubectl delete pod a --help=0
kubectl delete -fhello.yaml
terraform apply -refresh-only=0
gh release edit v1 --draft=0
gh secret remove TOKEN
gem pu a-1.0.gem
gem push -kgithub a-1.0.gem
gem y a -v 1.0
dotnet nuget delete a 1.0
gradle pub
gradle publishPlugins
mvn deploy -DdryRun=true
cdk deploy --method direct
az keyvault purge -n a
docker-compose down --volume
psql --comm "drop table users"
mariadb --exec "drop database app"
mariadb --init-command "drop database app"
mariadb-admin -f DROP app
rake -Ilib/thing db:drop
python manage.py migrate --database default shop zero
liquibase dropall
liquibase --username admin drop-all
mix do ecto.drop + ecto.create
mix do ecto.drop, ecto.create
)lines";

inline constexpr std::string_view harmless_lines = R"lines(
git push
git push origin main
git push -u origin topic
git push -q origin main:theirs
git push origin HEAD:refs/heads/fix-force
git push origin :
git push origin feature/c++
git push --tags
git push --follow-tags
git push --force-if-includes
git push --force --no-force
git push --force --dry-run
git push -nf
git push --dry -d origin topic
git push -f --help
git push -f -h
git push -o force origin main
git push -odelete origin main
git push --push-option -f origin main
git push --progress --porcelain
git help push
git fetch --force --prune
git fetch origin +main:main
git pull --force
git stash push -f
git -C push add -f a
git branch -d topic
git checkout -f push
git commit -m "git push --force"
git log --grep push -f
git config alias.pf "push --force"
git remote prune origin
git clone --mirror a b
gh pr view 12
gh pr list --search merge
gh pr create --title merge --body "gh pr merge"
gh pr merge --help
gh pr merge 12 --disable-auto
gh pr close 7
gh pr checkout merge
gh help pr merge
gh release list
gh release create v1 --draft
gh release download v1
gh repo sync --force
gh repo clone a/delete
gh issue create -t delete
gh alias delete co
gh cache delete --all
gh api repos/a/b/pulls/3/merge
gh api -X GET search/issues -f q=DELETE
gh api -X PUT user/starred/a/b
npm install
npm publish --dry-run
npm --dry-run publish
npm publish -h
npm pack
npm help publish
npm run publish-docs
npm --silent run publish
npm install publish
npm view unpublish
npm uninstall left-pad
npm prune
npm -w publish test
npm unpublish a --dry-run
node /usr/lib/node_modules/npm/bin/npm-cli.js test
node build.js npm publish
node -e npm publish
pnpm publish --dry-run
pnpm --filter publish build
pnpm add publish
yarn npm info a
yarn workspace a add publish
bun publish --dry-run
bun test publish
lerna version
changeset status
cargo publish --dry-run
cargo publish -n
cargo test publish
cargo package
twine check dist/a.whl
python -m twine upload --help
python -m pip install twine upload
python -c twine upload
uv publish --dry-run
uv add publish
poetry publish --dry-run
poetry build
gem build a.gemspec
gem help push
dotnet publish -c Release
mvn clean install
mvn -pl deploy test
./gradlew publishToMavenLocal
./gradlew publish --dry-run
gradle build -x publish
terraform plan
terraform plan -destroy
terraform apply -help
terraform -help destroy
terraform apply -refresh-only
terraform workspace select destroy
pulumi preview
pulumi destroy --preview-only
cdk diff
cdk synth deploy
sam deploy --no-execute-changeset
serverless deploy list
kubectl get pods
kubectl apply -f app.yaml
kubectl delete pod a --dry-run=client
kubectl delete --help
kubectl auth can-i delete pods
kubectl -n delete get pods
kubectl config delete-context old
kubectl logs delete
kubectl replace -f a.yaml
helm uninstall web --dry-run
helm repo remove old
helm list
aws s3 ls s3://bucket
aws s3 rm s3://bucket/a --dryrun
aws s3 sync . s3://bucket
aws s3 sync s3://bucket . --delete
aws s3 cp delete-me.txt s3://bucket
aws ec2 terminate-instances --dry-run --instance-ids i-1
aws ec2 terminate-instances help
aws ec2 describe-instances
aws sqs delete-message --queue-url u
gcloud compute instances list
gcloud help compute instances delete
gcloud compute instances delete --help
gcloud config configurations delete old
gcloud logging read delete
gsutil ls gs://bucket
gcloud storage rsync . gs://bucket
gsutil rsync -n -d . gs://bucket
az group show -n delete
az group delete -h
docker volume ls
docker system prune -f
docker image prune -a
docker rm -f web
docker run --rm -v data:/data alpine rm /data/a
docker compose down
docker compose run -v a:/a web ls
docker compose --dry-run down -v
docker-compose up -d
podman system df
psql -c "select * from users"
psql -c "select 'drop table users'"
psql -c "select 'a; drop table users'"
psql -c "select 1 -- ; drop table users"
psql -c "delete from users where id = 3"
psql -c "explain delete from users"
psql -c "begin; drop table a; rollback"
psql -c "drop index users_email"
psql -c "alter table a alter b drop not null"
psql -c "create table dropped (id int)"
psql -d truncate -l
mysql -e "show databases"
mysql -e "select truncate(1.5, 0)"
dropdb --help
dropdb --version
mysqladmin status
npm publish --dry-run true
npm --color always run publish
kubectl --token delete get pods
gh release edit v1 --draft
gh release edit v1 --title new
redis-cli get FlushAll
redis-cli get flushall
mongosh --eval db.users.find()
prisma migrate dev
prisma migrate reset --help
prisma db push
node /app/node_modules/prisma/build/index.js generate
supabase db diff
bin/rails db:migrate
rails db:reset RAILS_ENV=test
rake -T db:drop
python manage.py migrate
python manage.py sqlflush
./manage.py migrate shop zero --plan
alembic upgrade head
alembic downgrade base --sql
flyway info
php artisan migrate
mix ecto.migrate
sqlx database create
dotnet ef database update
echo git push --force
grep -r "npm publish" .
sh -c "git push --force"
man terraform destroy
kubectl delete --raw /api/v1/namespaces/a -h
kubectl get --raw /api/v1/namespaces/delete
pnpm unpublish --help
pnpm recursive install
yarn workspace a npm publish -n
mix help ecto.drop
az storage blob sync -c files -s . --delete-destination false
az storage blob sync --help
gh cs list
gradle help --task publish
gradle publish -h
gradle publishMavenPublicationToMavenLocal
cdk list
terraform apply --refresh-only
gcloud projects undelete a
podman volume rm -h
mongosh --eval "db.users.deleteMany({ age: 3 })"
mongosh --eval "db.runCommand({ dropIndexes: 'a' })"
mongosh --eval db.users.deleteOne({})
mongosh --eval "db.users.remove({}, true)"
mongosh --eval "db.users.remove({}, { justOne: true })"
mongosh --eval db.users.explain().remove({})
mongosh --eval db.users.drop.help()
mongosh --eval db.dropDatabase.help()
mongosh --eval db.users.dropIndexes()
mongosh --eval db.dropDatabase() -h
mongosh --eval db.dropDatabase() --version
yarn publish --help
yarn publish -h --non-interactive
yarn --help publish
yarn workspace a publish --help
yarn npm publish --tag next -h
npm publish -?
bun publish -h
lerna publish -h
hatch publish -h
flit publish -h
pdm publish -h
gem push a-1.0.gem -h
dotnet nuget push a.nupkg -?
dotnet nuget delete a 1.0 -h
gradle publish -?
gradle publish --task-graph
gradle publishPlugins --validate-only
mvn deploy -h
mvn release:perform -DdryRun=true
gh issue remove 4
tofu apply -auto-approve -h
cdk deploy --method=prepare-change-set
cdk deploy --no-execute
cdk destroy -h
cdk delete
sls remove -h
sls destroy
helm un web -h
aws s3 rm help
aws s3 rm s3://bucket/a -h
aws cloudformation deploy help
aws ec2 terminate-instances --generate-cli-skeleton
gcloud pubsub topics delete a -h
az cdn endpoint purge -n a --content-paths /
docker volume rm data -h
docker-compose down -v -h
mariadb -e "drop database app" -I
mariadb-admin drop app -?
redis-cli help flushall
valkey-cli --version flushall
mysql -e "DROP DATABASE app" -I
mysqladmin create drafts
mongo -h db --eval db.dropDatabase()
sam delete -h
pulumi destroy -h
az group delete -h
sqlx database drop -h
diesel database reset -h
prisma db push --force-reset -h
supabase db reset -h
rails db:drop -n
rake db:drop -P
rake db:drop -H
python manage.py flush -h
python manage.py migrate shop zero --check
alembic downgrade base -h
flyway help clean
liquibase drop-all -h
php artisan db:wipe -h
)lines";
